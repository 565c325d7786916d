-- One row per person with windows both before 2020 and from their entry on: their highest score
-- in each period, over equally many windows. A highest score grows with the number of windows,
-- and with their spread, so each side is a run: the last before 2020, and the first from entry.
{% from "clinical/macros.sql" import flag %}
WITH placed AS (
    SELECT
        scored.person_id,
        scored.score,
        ROW_NUMBER() OVER (PARTITION BY scored.person_id ORDER BY scored.window_index) AS place,
        SUM({{ flag("scored.window_index < 0") }}) OVER person AS earlier,
        COUNT(*) OVER person AS windows
    FROM {{ work("adult/window_score") }} AS scored
    INNER JOIN {{ work("adult/window") }} AS time_window
        ON scored.window_index = time_window.window_index
    INNER JOIN {{ work("adult/cohort") }} AS cohort ON scored.person_id = cohort.person_id
    -- A window that runs past the end of the data is emptier than its historical match.
    WHERE
        scored.window_index < 0
        OR time_window.window_end BETWEEN cohort.cohort_start_date AND {{ data_end }}
    WINDOW person AS (PARTITION BY scored.person_id)
)

SELECT
    person_id,
    MAX(score) FILTER (WHERE place > earlier) AS max_score,
    MAX(score) FILTER (WHERE place <= earlier) AS historical_score
FROM placed
WHERE place > 2 * earlier - windows AND place <= 2 * earlier
GROUP BY person_id
