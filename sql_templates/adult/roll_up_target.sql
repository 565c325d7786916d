-- One row per concept that is common enough in the cohort for others to roll up to it
-- (Crosskey et al., "SNOMED Roll Up"). No label is involved.
{% from "clinical/macros.sql" import is_in %}
{% from "adult/macros.sql" import feature_events, never_features %}
WITH own AS (
    SELECT concept_id, SUM(cdm_rows) AS cdm_rows, COUNT(*) AS people
    FROM (
        SELECT event.concept_id, COUNT(*) AS cdm_rows
        FROM {{ feature_events() | indent(8) }} AS event
        INNER JOIN {{ work("adult/cohort") }} AS cohort ON event.person_id = cohort.person_id
        GROUP BY event.concept_id, event.person_id
    ) AS of_person
    GROUP BY concept_id
),

counted AS (
{% if roll_up_counts_descendants %}
    SELECT ancestor_concept_id AS concept_id, SUM(cdm_rows) AS cdm_rows, SUM(people) AS people
    FROM (
        SELECT concept_id AS ancestor_concept_id, own.* FROM own
        UNION
        SELECT hierarchy.ancestor_concept_id, own.*
        FROM own
        INNER JOIN {{ cdm("concept_ancestor") }} AS hierarchy
            ON own.concept_id = hierarchy.descendant_concept_id
    ) AS contribution
    GROUP BY ancestor_concept_id
{% else %}
    SELECT concept_id, cdm_rows, people FROM own
{% endif %}
)

SELECT concept_id, TRUE AS wanted
FROM counted
WHERE
    cdm_rows >= {{ roll_up_floor }}
    AND cdm_rows >= (SELECT SUM(cdm_rows) FROM own) * {{ roll_up_share }}
    -- The model lists these concepts, and the model leaves the site.
    AND people >= {{ least_count }}
    AND NOT {{ is_in("concept_id", *never_features) }}
