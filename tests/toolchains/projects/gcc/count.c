/* Counts its arguments. */
#include <stdio.h>

#include "words.h"

int main(int argc, char **argv)
{
	printf("%d words\n", words_count(argv + 1, argc - 1));
	return 0;
}
