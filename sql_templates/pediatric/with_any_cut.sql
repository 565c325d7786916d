-- One row: the children, and those of them with any of some cuts in any window. `masks` holds
-- those cuts' bits, word by word.
SELECT
    COUNT(CASE WHEN (
{% for window in range(edges | length - 1) %}
{% for mask in masks %}
        (word_{{ loop.index0 }}_{{ window }} & {{ mask }}) |
{% endfor %}
{% endfor %}
        0
    ) <> 0 THEN 1 END) AS filled,
    COUNT(*) AS children
FROM {{ work("pediatric/vector") }} AS vector
