-- One row per person with a sign of infection (Wu et al., "Cohort construction"): their index date,
-- and whether any of their signs may give one.
{% from "clinical/macros.sql" import visits_of %}
WITH dated AS (
    SELECT person_id, event_date, 1 AS usable
    FROM {{ work("clinical/infection") }} AS infection
    WHERE evidence = 'pcr'
    UNION ALL
    SELECT diagnosed.person_id, diagnosed.event_date, 1
    FROM {{ work("clinical/diagnosis") }} AS diagnosed
    INNER JOIN {{ visits_of(work("clinical/diagnosis")) | indent }} AS visit
        ON
            diagnosed.person_id = visit.person_id
            AND diagnosed.event_date BETWEEN visit.first_day AND visit.last_day
    WHERE diagnosed.diagnosis = 'covid' AND (visit.inpatient OR visit.emergency)
    UNION ALL
    -- The paper dates an infection back from MIS or Long COVID. The visit that brought the
    -- diagnosis then falls in the follow-up, so that the child is certain to have the outcome.
    SELECT person_id, {{ add_days("event_date", -sequela_days) }}, {{ sequela_entry | int }}
    FROM {{ work("clinical/diagnosis") }} AS diagnosed
    WHERE diagnosis <> 'covid'
)

SELECT
    person_id,
    COALESCE(MIN(event_date) FILTER (WHERE usable = 1), MIN(event_date)) AS index_date,
    MAX(usable) = 1 AS eligible
FROM dated
GROUP BY person_id
