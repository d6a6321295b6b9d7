/* The command `report`, which prints the stored result of a container that has ended. */
#include "cmd/sbx-runtime/command.h"
#include "monitor/client.h"
#include "state/reports.h"

static int report(struct invocation *call, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;
	const char *id = call->operands.items[0], *text = NULL;

	/* Wait for this container's report: an earlier container may have had the same id. */
	if (container_open(call->rt, id, CONTAINER_READ, &c, err) == 0) {
		if (container_status(&c) != OCI_STOPPED)
			return error_set(err, EBUSY, "container \"%s\" has not ended yet", id);
		monitor_wait_for_report(c.dir_fd);
	}
	TRY(reports_find(call->rt->arena, call->rt->shared_dir, id, &text, err));
	fputs(text, stdout);
	return 0;
}

const struct command command_report = {
	"report",
	"ID",
	"Print how a container ended, what it used and what it was refused, as JSON",
	.details =
		"It works after the container is deleted, whatever --root its engine used.  The first\n"
		"12 characters of a longer ID are enough.",
	.min_operands = 1,
	.max_operands = 1,
	.run = report,
};
