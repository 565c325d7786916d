-- One row per row of concept_ancestor whose descendant is recorded: training's first scan of it.
SELECT ancestor_concept_id, descendant_concept_id
FROM {{ cdm("concept_ancestor") }} AS hierarchy
WHERE descendant_concept_id IN (SELECT concept_id FROM {{ work("pediatric/recorded") }} AS recorded)
