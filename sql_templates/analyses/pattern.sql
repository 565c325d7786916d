-- One row per site and response pattern of a cohort: its people, each counted once, and its members
-- at each of some levels.
{% from "analyses/macros.sql" import tally_columns %}
SELECT
    pattern,
    site,
    {{ modelled | join(", ") }},
    {{ tally_columns(tallies) | trim | indent }}
    COUNT(*) FILTER (WHERE principal = 1) AS people
FROM {{ members }} AS member
WHERE {{ condition }}
GROUP BY pattern, site, {{ modelled | join(", ") }}
ORDER BY pattern
