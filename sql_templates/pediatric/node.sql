-- One row per domain and concept at or above those recorded in it.
SELECT domain, concept_id FROM {{ work("pediatric/recorded") }} AS recorded
UNION
SELECT recorded.domain, ancestry.ancestor_concept_id
FROM {{ work("pediatric/recorded") }} AS recorded
INNER JOIN {{ work("pediatric/ancestry") }} AS ancestry ON recorded.concept_id = ancestry.descendant_concept_id
