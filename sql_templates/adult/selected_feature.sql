-- One row per selected concept, by falling covariance with the label among the people outside the
-- held-out fold (Crosskey et al., "Feature Selection").
WITH total AS (
    SELECT COUNT(*) AS people, COUNT(*) FILTER (WHERE labelled = 1) AS labelled
    FROM {{ work("adult/training_person") }} AS training
    WHERE fold <> {{ held_out }}
),

concept AS (
    SELECT target_concept_id, COUNT(*) AS people, COUNT(*) FILTER (WHERE labelled = 1) AS labelled
    FROM {{ work("adult/training_feature") }} AS feature
    WHERE fold <> {{ held_out }}
    GROUP BY target_concept_id
)

SELECT CAST(concept.target_concept_id AS BIGINT) AS concept_id
FROM concept
CROSS JOIN total
WHERE
    concept.people >= {{ least_count }}
    AND concept.target_concept_id NOT IN (
        SELECT concept_id FROM {{ work("adult/new_concept") }} AS new_concept
    )
-- The covariance times the square of the total: whole numbers, so that ties fall alike everywhere.
ORDER BY concept.labelled * total.people - concept.people * total.labelled DESC, 1
LIMIT {{ features }}
