-- One row per concept recorded in one domain that has no child, of any vocabulary.
SELECT concept_id FROM {{ work("pediatric/recorded") }} AS recorded WHERE domain = {{ domain }}
EXCEPT
SELECT parent FROM {{ work("pediatric/step") }} AS step
