/*
 * A container's life on the imagined host, from one JSON object, with every property checked on
 * the way.  The members are "policy", "hybrid", "config", "exec" and a list of "updates".
 */
#pragma once

#include "fixture.h"

/* How far it came.  A refusal is no fault. */
enum scenario_end { SCENARIO_UNREAD, SCENARIO_REFUSED, SCENARIO_PLANNED };

enum scenario_end scenario_play(const char *text, size_t size);

/* The object is encoded as before once it has been decoded again.  Returns that copy. */
void *check_round_trip(const struct schema *type, const void *object);

/* As policy_select() and policy_read_environment(), which may only tighten. */
int check_selection(const struct policy *policy, const pair_list *annotations,
		    const string_list *env, struct profile *profile);
