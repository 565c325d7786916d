-- One row per site, class, exposure and combination of covariates: its members, how many of them
-- are counted here rather than in the other arm, and how many had each outcome and each level of
-- what is only described.
{% from "analyses/macros.sql" import tally_columns %}
{% set cell = "site, class_id, " ~ grouped | join(", ") %}
SELECT
    {{ cell }},
    {{ tally_columns(tallies) | trim | indent }}
    COUNT(*) FILTER (WHERE principal = 1) AS principal,
    COUNT(*) AS people
FROM {{ classified }} AS classified
INNER JOIN {{ work("analyses/adjusted_condition") }} AS adjusted ON classified.pattern = adjusted.pattern
GROUP BY {{ cell }}
ORDER BY {{ cell }}
