-- One row per person and window of the study period.
SELECT
    scored.person_id,
    time_window.window_start,
    time_window.window_end,
    scored.score,
    CAST(NULL AS BOOLEAN) AS flagged
FROM {{ work("adult/window_score") }} AS scored
INNER JOIN {{ work("adult/window") }} AS time_window ON scored.window_index = time_window.window_index
WHERE scored.window_index >= 0
