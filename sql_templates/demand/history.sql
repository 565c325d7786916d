-- One row per child and index date with a chronic condition in the look-back: which ones, 63 to a
-- word, how many, and on how many days any was recorded.
SELECT
    diagnosed.person_id,
    diagnosed.cohort_start_date,
{% for word in range(words) %}
    BIT_OR(bit.word_{{ word }}) AS word_{{ word }},
{% endfor %}
    COUNT(DISTINCT diagnosed.group_id) AS conditions,
    COUNT(DISTINCT diagnosed.day) AS chronic_days
FROM {{ work("clinical/grouped_diagnosis") }} AS diagnosed
INNER JOIN {{ work("demand/condition_bit") }} AS bit ON diagnosed.group_id = bit.id
WHERE diagnosed.family = 'chronic' AND diagnosed.day BETWEEN {{ first_day }} AND {{ last_day }}
GROUP BY diagnosed.person_id, diagnosed.cohort_start_date
