/*
 * Parsing and formatting numbers as people type them.  The whole string must parse: anything else
 * fails with EINVAL, and is never read as 0.  Counts, sizes, durations and CPUs may have any number
 * of decimals and an exponent, as programs print floating-point numbers.
 */
#pragma once

#include <sched.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/* Parses a whole number from 0 to `max`, written with digits only. */
int number_parse(const char *text, uint64_t max, uint64_t *out, struct error *err);

/* Parses an amount from 0 to `max` whose value is whole: "64", "64.0", "1e3". */
int number_parse_count(const char *text, uint64_t max, uint64_t *out, struct error *err);

/* Parses a size: "512m", "512MiB", "1.5 GB", "4096".  Units are powers of 1024, as in Docker. */
int number_parse_size(const char *text, uint64_t *bytes, struct error *err);

/* Parses a duration: "10", "0.5", "250ms", "10s", "5m", "1h".  A bare number is seconds. */
int number_parse_duration(const char *text, uint64_t *ms, struct error *err);

/* Parses a number of CPUs: "2", "0.5", or "500m" as in Kubernetes. */
int number_parse_cpus(const char *text, uint64_t *thousandths, struct error *err);

/* Parses a list of CPUs or memory nodes, such as "0-3,7". */
int number_parse_set(const char *text, cpu_set_t *set, struct error *err);

/* Formats a size in the largest unit that divides it exactly, such as "512MiB". */
const char *number_size_text(struct arena *arena, uint64_t bytes);

/* Formats thousandths as a decimal number: 1500 gives "1.5". */
const char *number_thousandths_text(struct arena *arena, uint64_t thousandths);
