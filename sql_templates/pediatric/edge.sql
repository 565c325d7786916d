-- One row per step from a concept to a parent, at or above the concepts recorded in one domain.
-- A parent known to be of another vocabulary (MedDRA, ATC) would change every level, so is left out.
SELECT DISTINCT step.child, step.parent
FROM {{ work("pediatric/node") }} AS node
INNER JOIN {{ work("pediatric/step") }} AS step ON node.concept_id = step.child
WHERE
    node.domain = {{ domain }}
    AND (
        step.vocabulary_id IS NULL
        OR step.vocabulary_id IN ({{ vocabularies | join(", ") }})
        OR step.parent > {{ last_shared_id }}
    )
