/* Applies a profile's restrictions to a process: a container's first, or one that `exec` adds. */
#include <linux/sched.h>
#include <string.h>
#include <sys/resource.h>

#include "base/text.h"
#include "egress/trust.h"
#include "kernel/creds.h"
#include "policy/internal.h"

static void harden_capabilities(struct hardener *h, struct oci_capabilities *caps)
{
	string_list *sets[] = { &caps->bounding, &caps->effective, &caps->inheritable,
				&caps->permitted, &caps->ambient };
	uint64_t ceiling = h->profile->capabilities, asked = 0;

	ARRAY_EACH(set, sets) {
		string_list kept = { 0 };

		LIST_EACH(name, **set) {
			uint64_t bit = creds_cap_bit(*name);
			asked |= bit;
			if (bit & ceiling)
				*LIST_PUSH(h->arena, &kept) = *name;
		}
		**set = kept;
	}
	if (asked & ~ceiling)
		harden_record_change(h, "process.capabilities", creds_cap_names(h->arena, asked),
				     creds_cap_names(h->arena, asked & ceiling),
				     ceiling ? "only the capabilities that installing needs" :
					       "no capabilities");
}

/* Removes the settings that would give the workload priority over the host's own processes. */
static void harden_priorities(struct hardener *h, struct oci_process *process)
{
	static const char rule[] = "no priority over the host";
	const struct oci_scheduler *scheduler = process->scheduler;

	if (scheduler && (scheduler->nice < 0 || scheduler->policy == SCHED_FIFO ||
			  scheduler->policy == SCHED_RR || scheduler->policy == SCHED_DEADLINE)) {
		harden_record_change(
			h, "process.scheduler",
			arena_printf(h->arena, "%s, nice %d",
				     named_value_name(oci_scheduler_names, scheduler->policy),
				     scheduler->nice),
			"removed", rule);
		process->scheduler = NULL;
	}
	if (process->io_priority && process->io_priority->io_class == OCI_IO_REALTIME) {
		harden_record_change(h, "process.ioPriority", "IOPRIO_CLASS_RT", "removed", rule);
		process->io_priority = NULL;
	}

	int score = process->oom_score_adj.set ? (int)process->oom_score_adj.value :
						 h->host->oom_score_adj;
	if (score < 0) {
		harden_record_change(h, "process.oomScoreAdj", arena_printf(h->arena, "%d", score),
				     "0", rule);
		process->oom_score_adj = (struct opt_i64){ true, 0 };
	}

	LIST_EACH(limit, process->rlimits) {
		if ((limit->type == RLIMIT_RTPRIO || limit->type == RLIMIT_NICE) && limit->hard) {
			harden_record_change(h, "process.rlimits",
					     named_value_name(oci_rlimit_names, limit->type), "0",
					     rule);
			limit->soft = limit->hard = 0;
		}
	}
}

static void limit_files(struct hardener *h, struct oci_process *process)
{
	struct oci_rlimit *files = NULL;

	LIST_EACH(limit, process->rlimits)
		if (limit->type == RLIMIT_NOFILE)
			files = limit;
	if (files && !files->hard)
		return; /* a real limit of 0, which profile_limit() would take for "unset" */

	uint64_t asked = files ? files->hard : 0;
	uint64_t applied = profile_limit(h->profile, LIMIT_FILES, asked);
	if (applied == asked)
		return;
	if (!files) {
		/* The host's limit cannot be raised. */
		applied = limit_lower(applied, h->host->max_files);
		files = LIST_PUSH(h->arena, &process->rlimits);
		*files = (struct oci_rlimit){ .type = RLIMIT_NOFILE, .soft = applied };
	}
	files->hard = applied;
	files->soft = files->soft < applied ? files->soft : applied;
	harden_note_limit(h, "process.rlimits[RLIMIT_NOFILE]", LIMIT_FILES, asked, applied);
}

/* Adds the mirrors' variables.  Mirrors are not a restriction, so the process's own values stay. */
static void add_mirror_variables(struct hardener *h, struct oci_process *process)
{
	string_list variables = egress_variables(h->arena, &h->profile->egress);

	LIST_EACH(variable, variables) {
		/* Compare the names, with their "=", in either case. */
		bool set = false;

		LIST_EACH(entry, process->env)
			set |= strncasecmp(*entry, *variable, strcspn(*variable, "=") + 1) == 0;
		if (set)
			continue;
		*LIST_PUSH(h->arena, &process->env) = *variable;
		harden_record_change(h, "process.env", "unset", *variable, "the profile's mirrors");
	}
}

/* Adds the variables for the broker.  They replace the process's own, which may hold a real key. */
static void add_broker_variables(struct hardener *h, struct oci_process *process)
{
	string_list variables = trust_variables(h->arena, &h->profile->egress, &process->env);

	LIST_EACH(variable, variables) {
		string_list env = { 0 };

		if (!text_listed(&process->env, *variable))
			harden_record_change(h, "process.env", "any value", *variable,
					     "the profile's secrets and read-only rules");
		LIST_EACH(entry, process->env)
			if (strncmp(*entry, *variable, strcspn(*variable, "=") + 1) != 0)
				*LIST_PUSH(h->arena, &env) = *entry;
		*LIST_PUSH(h->arena, &env) = *variable;
		process->env = env;
	}
}

void harden_process(struct hardener *h, struct oci_process *process)
{
	if (h->profile->hardened) {
		if (process->capabilities)
			harden_capabilities(h, process->capabilities);
		if (!process->no_new_privileges)
			harden_record_change(h, "process.noNewPrivileges", "false", "true",
					     "no_new_privs always");
		process->no_new_privileges = true;
		harden_priorities(h, process);
	}
	limit_files(h, process);
	if (h->profile->hardened)
		harden_user_quotas(h, process);
	add_mirror_variables(h, process);
	add_broker_variables(h, process);
}
