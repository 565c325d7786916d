-- One row per site and combination of chronic conditions: its children, each counted once, and its
-- members of each arm.
{% set conditions %}{% for word in range(words) %}, word_{{ word }}{% endfor %}{% endset %}
SELECT
    pattern,
    site{{ conditions }},
    COUNT(*) FILTER (WHERE principal = 1) AS people,
    COUNT(*) FILTER (WHERE infected = 0) AS comparators,
    COUNT(*) FILTER (WHERE infected = 1) AS infected
FROM {{ work("demand/member") }} AS member
GROUP BY pattern, site{{ conditions }}
ORDER BY pattern
