-- One row per person: their highest score, and the first window that has it.
WITH highest AS (
    SELECT
        person_id,
        MAX(score) FILTER (WHERE window_index >= 0) AS max_score,
        MAX(score) FILTER (WHERE window_index < 0) AS historical_score
    FROM {{ work("adult/window_score") }} AS scored
    GROUP BY person_id
)

SELECT
    highest.person_id,
    highest.max_score,
    highest.historical_score,
    MIN(time_window.window_start) AS window_start,
    CAST(NULL AS DATE) AS first_flagged,
    highest.max_score >= {{ threshold }} AS probable
FROM highest
INNER JOIN {{ work("adult/window_score") }} AS scored
    ON highest.person_id = scored.person_id AND highest.max_score = scored.score
INNER JOIN {{ work("adult/window") }} AS time_window ON scored.window_index = time_window.window_index
WHERE scored.window_index >= 0
GROUP BY highest.person_id, highest.max_score, highest.historical_score
