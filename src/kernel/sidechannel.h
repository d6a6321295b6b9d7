/* Per-process mitigations of side channels between processes that share a CPU or memory. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Returns whether simultaneous multithreading (SMT) is active, so that threads share cores. */
bool sidechannel_smt_is_active(void);

/* Returns whether core scheduling (PR_SCHED_CORE) is available. */
bool sidechannel_has_core_scheduling(void);

/*
 * Uses core scheduling so that the caller shares a core only with its future descendants.  If
 * `partner` is not 0, the caller joins that process's group instead.  Does nothing without SMT.
 */
int sidechannel_schedule_cores(pid_t partner, struct error *err);

/* Gives another process, which has one thread, a core scheduling group of its own. */
int sidechannel_separate_cores(pid_t pid, struct error *err);

#define SIDECHANNEL_SPECULATION_FIX \
	"boot with spec_store_bypass_disable=prctl spectre_v2_user=prctl"

/* Returns whether sidechannel_limit_speculation() can succeed on this host. */
bool sidechannel_can_limit_speculation(void);

/*
 * Irreversibly disables speculative store bypass for the caller and its descendants, and on x86-64
 * also indirect branch speculation.
 */
int sidechannel_limit_speculation(struct error *err);

/* Turns off same-page merging (KSM), which the caller may have inherited. */
void sidechannel_disable_ksm(void);
