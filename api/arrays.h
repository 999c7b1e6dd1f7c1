/* A compiled folder, and the arrays that the options of a call give to it. */
#pragma once

#include "base/observer.h"
#include "compiler/folder/folder.h"

/* Opens "folder", on "threads" if that is given. */
Folder *option_folder(const hone_option *options, GError **error);

/* Reads "inputs" and then "input" into a list that is keyed by the folder's input names. */
GPtrArray *option_arrays(const hone_option *options, const Folder *folder, const Observer *observer,
                         GError **error);

/* The paths of the files that those two read. */
GPtrArray *option_files(const hone_option *options, const Folder *folder);

/* Splits NAME=VALUE, where NAME is an input's name or position and may be left out if there is only
 * one input. Returns that input, and points `value` into the text. */
const json_t *split_input_option(const Folder *folder, const char *option, const char *text,
                                 const char **value, GError **error);
