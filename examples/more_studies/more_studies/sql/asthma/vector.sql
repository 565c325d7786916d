-- One row per person in the cohort, with up to 20 rows of each symptom.
SELECT
    member.person_id,
{% for concept_id in symptoms %}
    LEAST(COUNT(*) FILTER (WHERE event.condition_concept_id = {{ concept_id }}), 20) AS rows_{{ concept_id }},
{% endfor %}
    member.labelled,
    member.fold
FROM {{ work("asthma/label") }} AS member
LEFT JOIN {{ cdm("condition_occurrence") }} AS event ON member.person_id = event.person_id
GROUP BY member.person_id, member.labelled, member.fold
