-- One row per domain and recorded concept at or under any cut, with those cuts' bits. It follows
-- this site's hierarchy, so it also covers concepts that the training site never recorded.
WITH reach AS (
    SELECT concept_id AS member_id, cut.* FROM {{ work("pediatric/cut") }} AS cut
    UNION ALL
    SELECT hierarchy.descendant_concept_id, cut.*
    FROM {{ work("pediatric/cut") }} AS cut
    INNER JOIN {{ work("pediatric/ancestry") if training else cdm("concept_ancestor") }} AS hierarchy
        ON cut.concept_id = hierarchy.ancestor_concept_id
)

SELECT
    recorded.domain,
{% for word in range(words) %}
    BIT_OR(reach.word_{{ word }}) AS word_{{ word }},
{% endfor %}
    recorded.concept_id
FROM reach
INNER JOIN {{ work("pediatric/recorded") }} AS recorded
    ON reach.domain = recorded.domain AND reach.member_id = recorded.concept_id
GROUP BY recorded.domain, recorded.concept_id
