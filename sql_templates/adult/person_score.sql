-- One row per person: their highest score, the first window that has it, and the first flagged.
WITH highest AS (
    SELECT
        person_id,
        MAX(score) FILTER (WHERE window_index >= 0) AS max_score,
        MAX(score) FILTER (WHERE window_index < 0) AS historical_score
    FROM {{ work("adult/window_score") }} AS scored
    GROUP BY person_id
),

first_flag AS (
    SELECT flagged.person_id, MIN(time_window.window_start) AS window_start
    FROM {{ work("adult/flagged") }} AS flagged
    INNER JOIN {{ work("adult/window") }} AS time_window
        ON flagged.window_index = time_window.window_index
    GROUP BY flagged.person_id
)

SELECT
    highest.person_id,
    highest.max_score,
    highest.historical_score,
    MIN(time_window.window_start) AS window_start,
    first_flag.window_start AS first_flagged,
    first_flag.window_start IS NOT NULL AS probable
FROM highest
INNER JOIN {{ work("adult/window_score") }} AS scored
    ON highest.person_id = scored.person_id AND highest.max_score = scored.score
INNER JOIN {{ work("adult/window") }} AS time_window ON scored.window_index = time_window.window_index
LEFT JOIN first_flag ON highest.person_id = first_flag.person_id
WHERE scored.window_index >= 0
GROUP BY highest.person_id, highest.max_score, highest.historical_score, first_flag.window_start
