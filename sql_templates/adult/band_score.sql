-- One row per band and thousandth of the score: how many finished windows have it. The historical
-- windows are band -1.
SELECT scored.band, CAST(FLOOR(scored.score * 1000) AS INTEGER) AS thousandth, COUNT(*) AS windows
FROM (
    SELECT window_index, score, band FROM {{ work("adult/window_band") }} AS banded
    UNION ALL
    SELECT window_index, score, -1
    FROM {{ work("adult/window_score") }} AS historical
    WHERE window_index < 0
) AS scored
INNER JOIN {{ work("adult/window") }} AS time_window ON scored.window_index = time_window.window_index
WHERE time_window.window_end <= {{ data_end }}
GROUP BY 1, 2
