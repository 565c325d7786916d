-- One row per laboratory test that enough children had in their episode.
SELECT test
FROM {{ work("subphenotypes/result") }} AS result
GROUP BY test
HAVING COUNT(DISTINCT person_id) >= {{ least_count }}
