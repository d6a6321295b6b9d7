/* What a process can do against learning from, or telling, others that share its hardware. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Whether the CPU runs two threads on one core. */
bool sidechannel_has_siblings(void);
bool sidechannel_has_core_scheduling(void);

/* From now on we share a core only with our descendants, or with `partner` and its, if not 0. */
int sidechannel_own_cores(pid_t partner, struct error *err);

#define SIDECHANNEL_SPECULATION_FIX \
	"boot with spec_store_bypass_disable=prctl spectre_v2_user=prctl"

bool sidechannel_can_limit_speculation(void);

/* Turns speculative store bypass and indirect branch speculation off for good. */
int sidechannel_limit_speculation(struct error *err);

/* Leaves the page merging that we may have inherited. */
void sidechannel_stop_merging(void);
