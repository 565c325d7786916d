-- One row per person and window, empty ones too, with all that the model sees of it.
{% from "clinical/macros.sql" import level %}
WITH filled AS (
    SELECT
        person_day.person_id,
        window_day.window_index,
{% for word in range(words) %}
        BIT_OR(person_day.word_{{ word }}) AS word_{{ word }},
{% endfor %}
        COUNT(NULLIF(person_day.outpatient, 0)) AS outpatient_days,
        COUNT(NULLIF(person_day.inpatient, 0)) AS inpatient_days
    FROM {{ work("adult/person_day") }} AS person_day
    INNER JOIN {{ work("adult/window_day") }} AS window_day
        ON person_day.event_date = window_day.event_date
    GROUP BY person_day.person_id, window_day.window_index
)

SELECT
    person_window.person_id,
    person_window.window_index,
    member.fold,
    COALESCE(filled.outpatient_days + filled.inpatient_days > 0, FALSE) AS with_visit,
{% for word in range(words) %}
    COALESCE(filled.word_{{ word }}, 0) AS word_{{ word }},
{% endfor %}
    person_window.female,
    person_window.age_bin,
    {{ level("filled.outpatient_days", visit_day_bins) }} AS outpatient_bin,
    {{ level("filled.inpatient_days", visit_day_bins) }} AS inpatient_bin
FROM {{ work("adult/person_window") }} AS person_window
INNER JOIN {{ work("adult/fold") }} AS member ON person_window.person_id = member.person_id
LEFT JOIN filled
    ON person_window.person_id = filled.person_id AND person_window.window_index = filled.window_index
