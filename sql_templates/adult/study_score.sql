-- One row per person and window of the study period.
SELECT
    scored.person_id,
    time_window.window_start,
    time_window.window_end,
    scored.score,
    flagged.person_id IS NOT NULL AS flagged
FROM {{ work("adult/window_score") }} AS scored
INNER JOIN {{ work("adult/window") }} AS time_window ON scored.window_index = time_window.window_index
LEFT JOIN {{ work("adult/flagged") }} AS flagged
    ON scored.person_id = flagged.person_id AND scored.window_index = flagged.window_index
WHERE scored.window_index >= 0
