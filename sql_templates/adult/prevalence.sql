-- One row per comparison: who is over the threshold, now and before COVID-19 existed
-- (Crosskey et al., "Historical Controls and False Alarm Rates").
{% for comparison in comparisons %}
{% set scores = "person_score" if comparison == "all_windows" else "matched_score" %}
SELECT
    '{{ comparison }}' AS comparison,
    COUNT(*) AS people,
    COUNT(*) FILTER (WHERE max_score >= {{ threshold }}) AS over_threshold,
    COUNT(historical_score) AS historical_people,
    COUNT(*) FILTER (WHERE historical_score >= {{ threshold }}) AS false_alarms,
    COUNT(*) FILTER (
        WHERE max_score >= {{ threshold }} AND historical_score >= {{ threshold }}
    ) AS over_in_both
FROM {{ work("adult/" ~ scores) }} AS scored
{% if comparison == "coded" %}
WHERE person_id IN (SELECT person_id FROM {{ work("adult/label") }} AS person_label WHERE any_care)
{% endif %}
{{ "ORDER BY 1 DESC" if loop.last else "UNION ALL" }}
{% endfor %}
