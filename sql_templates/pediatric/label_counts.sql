-- One row per diagnosis that anyone in the cohort has, or 'none', or reason not to train on them.
SELECT trains_as AS diagnosis, COUNT(*) AS children
FROM {{ work("pediatric/member") }} AS member
GROUP BY trains_as
