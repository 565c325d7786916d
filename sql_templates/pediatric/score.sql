-- One row per child, with their probabilities.
SELECT member.*, scored.p_none, scored.p_pasc, scored.p_misc
FROM {{ work("pediatric/member") }} AS member
INNER JOIN {{ work("pediatric/child_score") }} AS scored ON member.child = scored.child
