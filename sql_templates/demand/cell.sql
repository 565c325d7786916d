-- One row per site, class, exposure and combination of covariates: its children, how many of them
-- are counted here rather than in the other arm, and how many had each outcome and each level of
-- what is only described.
{% set cell = "site, class_id, infected, " ~ covariates | join(", ") %}
SELECT
    {{ cell }},
{% for outcome in range(outcomes) %}
    CAST(SUM(outcome_{{ outcome }}) AS BIGINT) AS outcome_{{ outcome }},
{% endfor %}
{% for column, level in described %}
    COUNT(*) FILTER (WHERE {{ column }} = {{ level }}) AS described_{{ loop.index0 }},
{% endfor %}
    COUNT(*) FILTER (WHERE principal = 1) AS principal,
    COUNT(*) AS people
FROM {{ classified }} AS classified
INNER JOIN {{ work("demand/adjusted_condition") }} AS adjusted ON classified.pattern = adjusted.pattern
GROUP BY {{ cell }}
ORDER BY {{ cell }}
