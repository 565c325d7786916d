-- One row per site with any visit: how many of each kind it records, for anyone at any time. An
-- emergency admission does not show that emergency visits are recorded.
SELECT
    person.site,
    COUNT(*) FILTER (WHERE visit.inpatient) AS inpatient,
    COUNT(*) FILTER (WHERE visit.emergency AND NOT visit.inpatient) AS emergency
FROM (
    {% filter indent(4, first=True) %}{% include "clinical/visit.sql" %}{% endfilter %}

) AS visit
INNER JOIN {{ work("clinical/person") }} AS person ON visit.person_id = person.person_id
GROUP BY person.site
