-- One row per child, in order, with what training needs beside their features.
SELECT trains_as AS diagnosis, fold, followed, site
FROM {{ work("pediatric/member") }} AS member
ORDER BY child
