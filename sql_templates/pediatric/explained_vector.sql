-- One row per child whose score gets drivers: their row of pediatric/vector.
SELECT vector.*
FROM {{ work("pediatric/vector") }} AS vector
INNER JOIN {{ work("pediatric/child_score") }} AS scored ON vector.child = scored.child
WHERE scored.p_pasc + scored.p_misc >= {{ least_score }}
