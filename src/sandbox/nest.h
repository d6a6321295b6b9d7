/*
 * Puts a command into a nested sandbox, by having the outer sandbox's workload fork it.  See struct
 * plan_nest, and protocol/fork_order.h for what that workload must do.
 */
#pragma once

#include "sandbox/sandbox.h"

/*
 * Makes every mount of an outer sandbox read-only.  A forked command reaches one of them through
 * /proc/self/exe, and could otherwise leave a change there for the next command.
 */
int nest_seal_outer(const struct sandbox *outer, struct error *err);

/* Orders a nested sandbox's command on `order_fd`, and returns once that process is confined. */
int nest_fork_command(struct sandbox *inner, int order_fd, struct error *err);

/* Returns whether the outer sandbox's workload still answers on `order_fd`. */
bool nest_outer_answers(int order_fd);
