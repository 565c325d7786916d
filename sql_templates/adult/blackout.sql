-- One row per person and day of infection, with the days around it that the model may not see,
-- both ends included. Acute symptoms resemble Long COVID. An antibody test dates no infection.
{% set soon_after %}
dated.person_id = earlier.person_id
AND {{ days_between("earlier.event_date", "dated.event_date") }} BETWEEN {{ blackout_days_after + 1 }} AND {{ repeat_days }}
{%- endset %}
WITH dated AS (
    SELECT * FROM {{ work("clinical/infection") }} AS infection WHERE evidence <> 'serology'
),

repeated AS (
    SELECT DISTINCT dated.person_id, dated.event_date
    FROM dated
    INNER JOIN dated AS earlier
        ON
            {{ soon_after | indent(12) }}
)

SELECT DISTINCT
    dated.person_id,
    {{ add_days("dated.event_date", -blackout_days_before) }} AS first_day,
    {{ add_days("dated.event_date", blackout_days_after) }} AS last_day
FROM dated
-- One early repeat may be a reinfection. A diagnosis that follows it as soon is being copied from
-- visit to visit, and would hide the very months of Long COVID.
LEFT JOIN repeated AS earlier
    ON
        {{ soon_after | indent(8) }}
        AND dated.evidence = 'diagnosis'
WHERE earlier.person_id IS NULL
