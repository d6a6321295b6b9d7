/*
 * sbx-userns, which executes the installed runtime with its own arguments.  The AppArmor profile
 * sbx-userns attaches to this program's path, and the runtime inherits it.
 *
 * The profile does not attach to the runtime itself, because the runtime would then have that label
 * under an engine too, and docker-default accepts no signal from a label that it does not know.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernel/userns.h"

enum { NO_SANDBOX = 125 };

int main(int argc, char **argv)
{
	if (argc < 1)
		return NO_SANDBOX;

	/* The runtime looks for its helpers beside argv[0], so the caller must not choose it. */
	argv[0] = USERNS_RUNTIME;
	if (setenv(USERNS_VARIABLE, "1", true) == 0)
		execv(argv[0], argv);
	perror("sbx-userns: run " USERNS_RUNTIME);
	return NO_SANDBOX;
}
