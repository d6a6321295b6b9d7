#include "words.h"

int words_count(char **texts, int count)
{
	int words = 0;

#pragma omp parallel for reduction(+ : words)
	for (int i = 0; i < count; i++)
		words += texts[i][0] != '\0';
	return words;
}
