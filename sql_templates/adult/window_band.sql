-- One row per study window of the people who score `least_score` in any window, with its band of
-- time since infection. Of several infections, the one that gives the lowest band decides.
WITH infected AS (
    SELECT person_id, {{ add_days("first_day", blackout_days_before) }} AS event_date
    FROM {{ work("adult/blackout") }} AS blackout
),

dated AS (
    SELECT person_id, event_date FROM infected
    UNION ALL
    -- Whoever enters the cohort by Long COVID or MIS had an infection that nobody recorded.
    SELECT cohort.person_id, {{ add_days("cohort.cohort_start_date", -unrecorded_days) }}
    FROM {{ work("adult/cohort") }} AS cohort
    LEFT JOIN infected
        ON cohort.person_id = infected.person_id AND cohort.cohort_start_date = infected.event_date
    WHERE infected.person_id IS NULL
)

SELECT
    scored.person_id,
    scored.window_index,
    scored.score,
    MIN(CASE
{% for band in bands %}
        WHEN {{ days_between("dated.event_date", "time_window.window_end") }} BETWEEN {{ band[0] }} AND {{ band[1] }} THEN {{ loop.index0 }}
{% endfor %}
    END) AS band
FROM {{ work("adult/window_score") }} AS scored
INNER JOIN {{ work("adult/window") }} AS time_window ON scored.window_index = time_window.window_index
INNER JOIN dated ON scored.person_id = dated.person_id
WHERE
    scored.window_index >= 0
    AND scored.person_id IN (
        SELECT person_id FROM {{ work("adult/window_score") }} AS high WHERE score >= {{ least_score }}
    )
GROUP BY scored.person_id, scored.window_index, scored.score
