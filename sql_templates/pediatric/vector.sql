-- One row per child: their fold, and all that the model may see of them. In each window, the days
-- of each kind of visit, the number of tests (a concept counts once a day), and the cuts, 63 to a word.
{% from "clinical/macros.sql" import flag %}
{% from "pediatric/macros.sql" import in_a_window, window_of %}
{% set windows = range(edges | length - 1) %}
WITH window_event AS (
    SELECT
        event.child,
        {{ window_of("event.day", edges) }} AS window_index,
{% for word in range(words) %}
        BIT_OR(concept_bit.word_{{ word }}) AS word_{{ word }},
{% endfor %}
        COUNT(CASE WHEN event.domain = 'test' THEN 1 END) AS tests
    FROM {{ work("pediatric/event") }} AS event
    LEFT JOIN {{ work("pediatric/concept_bit") }} AS concept_bit
        ON event.domain = concept_bit.domain AND event.concept_id = concept_bit.concept_id
    WHERE {{ in_a_window("event.day", edges) }}
    GROUP BY 1, 2
),

recorded AS (
    SELECT
{% for window in windows %}
{% for word in range(words) %}
        MAX(CASE WHEN window_index = {{ window }} THEN word_{{ word }} END) AS word_{{ word }}_{{ window }},
{% endfor %}
        MAX(CASE WHEN window_index = {{ window }} THEN tests END) AS tests_{{ window }},
{% endfor %}
        child
    FROM window_event
    GROUP BY child
),

visited AS (
    SELECT
{% for window in windows %}
{% for kind in visits %}
        COUNT(CASE WHEN window_index = {{ window }} AND kind = {{ loop.index0 }} THEN 1 END) AS {{ kind }}_{{ window }},
{% endfor %}
{% endfor %}
        child
    FROM (
        SELECT child, kind, {{ window_of("day", edges) }} AS window_index
        FROM {{ work("pediatric/visit_day") }} AS visit_day
    ) AS window_visit
    GROUP BY child
)

SELECT
    member.child,
    member.fold,
{% for window in windows %}
{% for word in range(words) %}
    COALESCE(recorded.word_{{ word }}_{{ window }}, 0) AS word_{{ word }}_{{ window }},
{% endfor %}
{% for kind in visits %}
    COALESCE(visited.{{ kind }}_{{ window }}, 0) AS {{ kind }}_{{ window }},
{% endfor %}
    COALESCE(recorded.tests_{{ window }}, 0) AS tests_{{ window }},
{% endfor %}
{% for group in range(ethnic_groups) %}
    {{ flag("member.ethnic_group = " ~ group) }} AS ethnic_group_{{ group }},
{% endfor %}
{% for site in sites %}
    {{ flag("member.site = " ~ site) }} AS site_{{ loop.index0 }},
{% endfor %}
    member.female,
    member.age,
    member.entry_month
FROM {{ work("pediatric/member") }} AS member
LEFT JOIN recorded ON member.child = recorded.child
LEFT JOIN visited ON member.child = visited.child
