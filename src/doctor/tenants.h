/*
 * What this host offers for keeping tenants, the owners of different containers, apart.  None of it
 * is needed to start a container.
 */
#pragma once

#include "doctor/doctor.h"

/* Appends a finding for each of these protections to `out`.  None is marked as required. */
void doctor_check_tenants(struct arena *arena, findings *out);
