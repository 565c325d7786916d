-- One row per node and parent, and one with a NULL `child` per recorded concept that has a child
-- which is no node. Training's second and last scan of concept_ancestor, for all four domains.
WITH step AS (
    SELECT DISTINCT node.concept_id AS child, CAST(hierarchy.ancestor_concept_id AS BIGINT) AS parent
    FROM {{ cdm("concept_ancestor") }} AS hierarchy
    LEFT JOIN (SELECT DISTINCT concept_id FROM {{ work("pediatric/node") }} AS in_domain) AS node
        ON hierarchy.descendant_concept_id = node.concept_id
    LEFT JOIN (SELECT DISTINCT concept_id FROM {{ work("pediatric/recorded") }} AS in_domain) AS recorded
        ON hierarchy.ancestor_concept_id = recorded.concept_id
    WHERE
        hierarchy.min_levels_of_separation = 1
        AND hierarchy.ancestor_concept_id NOT IN (0, hierarchy.descendant_concept_id)
        AND (node.concept_id IS NOT NULL OR recorded.concept_id IS NOT NULL)
)

SELECT step.child, step.parent, concept.vocabulary_id
FROM step
LEFT JOIN {{ cdm("concept") }} AS concept ON step.parent = concept.concept_id
