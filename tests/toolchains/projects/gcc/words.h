/* The library of the sample project. */
#pragma once

/* Returns how many of the texts are not empty. */
int words_count(char **texts, int count);
