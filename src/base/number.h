/* Numbers as people type them.  The whole string must parse, and an error never means 0. */
#pragma once

#include <sched.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/* Digits only, up to `max`. */
int number_parse(const char *text, uint64_t max, uint64_t *out, struct error *err);

/* "512m", "512MiB", "1.5 GB", "4096".  Every unit is a power of 1024, as in Docker. */
int number_parse_size(const char *text, uint64_t *bytes, struct error *err);

/* "10", "0.5", "250ms", "10s", "5m", "1h".  A bare number is seconds. */
int number_parse_duration(const char *text, uint64_t *ms, struct error *err);

/* "2", "0.5", or "500m" as in Kubernetes. */
int number_parse_cpus(const char *text, uint64_t *thousandths, struct error *err);

/* "0-3,7", for CPUs or memory nodes. */
int number_parse_set(const char *text, cpu_set_t *set, struct error *err);

/* "512MiB": the largest unit that divides it. */
const char *number_size_text(struct arena *arena, uint64_t bytes);

/* 1500 gives "1.5". */
const char *number_thousandths_text(struct arena *arena, uint64_t thousandths);
