/* .rel alter: what it does to a relation's schema, rows, settings and readers. */
#pragma once

#include "model/world.h"

Status alter_relation(Context *context, World *world, const Statement *command);
