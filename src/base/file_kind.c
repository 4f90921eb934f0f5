#include "base/file_kind.h"

#include <stdio.h>

#include "base/memory.h"

enum { TAR_MAGIC_AT = 257 };

typedef struct {
    const char *start, *name, *next_step;
} kind;

static const char FETCH_THE_FILE[] = "download the file itself, not the page about it";
static const char FETCH_AGAIN[] = "check its address and your access, and download it again";
static const char UNPACK[] = "unpack it, and name the file that it holds";
static const char IMPORT[] = "make a run of it first: tokentail import FILE -o RUN";
static const char EXPORT[] = "export its data as plain text: CSV or JSON Lines";

bool tt_check_is_downloaded(const char *name, tt_span start, tt_error *err) {
    static const kind openings[] = {
        {"version https://git-lfs", "a Git LFS pointer", "run git lfs pull in its folder"},
        {"<!doctype html", "a web page", FETCH_THE_FILE},
        {"<html>", "a web page", FETCH_THE_FILE},
        {"<html ", "a web page", FETCH_THE_FILE},
    };
    /* All that curl saves of GitHub's and Hugging Face's refusals. */
    static const char *const refusals[] = {"404: Not Found", "Not Found", "Entry not found",
                                           "Repository not found", "Invalid username or password."};
    start = tt_span_trim(tt_span_skip(start, tt_span_starts(start, "\xEF\xBB\xBF") ? 3 : 0));
    for (const kind *each = openings; each < openings + TT_COUNT(openings); each++)
        if (tt_span_is_nocase(tt_span_head(start, strlen(each->start)), each->start))
            return tt_fail(err, each->next_step, "%s is %s", name, each->name);
    for (size_t i = 0; i < TT_COUNT(refusals); i++)
        if (tt_span_is(start, refusals[i]))
            return tt_fail(err, FETCH_AGAIN, "%s is a failed download: it says only '%s'", name, refusals[i]);
    return true;
}

/* The next step is a line to paste, which leaves NAME.jsonl beside the table. */
static bool check_is_no_columnar_table(const char *name, tt_span start, tt_error *err) {
    enum { MAX_QUOTED_NAME_BYTES = 100 };
    static const struct {
        const char *start, *name, *module, *reader, *options;
    } tables[] = {
        {"PAR1\x15", "a Parquet table", "pandas", "read_parquet", ",orient='records',lines=True"},
        {"ARROW1", "an Arrow table", "pandas", "read_feather", ",orient='records',lines=True"},
        {"\xFF\xFF\xFF\xFF", "an Arrow stream, as Hugging Face saves a data set", "datasets",
         "Dataset.from_file", ""},
    };
    for (size_t i = 0; i < TT_COUNT(tables); i++) {
        if (!tt_span_starts(start, tables[i].start)) continue;
        bool can_be_quoted = strlen(name) <= MAX_QUOTED_NAME_BYTES && !strchr(name, '\'');
        char line[sizeof err->next_step];
        snprintf(
            line, sizeof line,
            "convert it: python3 -c \"import sys,%s; f=sys.argv[1]; %s.%s(f).to_json(f+'.jsonl'%s)\" '%s'",
            tables[i].module, tables[i].module, tables[i].reader, tables[i].options,
            can_be_quoted ? name : "FILE");
        return tt_fail(err, line, "%s is %s", name, tables[i].name);
    }
    return true;
}

bool tt_check_is_plain_text(const char *name, tt_span start, tt_error *err) {
    static const kind formats[] = {
        {"PK\x03\x04", "a zip archive, such as an xlsx workbook or a docx document",
         "unpack it, or export its data as CSV or plain text"},
        {"\x1F\x8B", "compressed twice, with gzip inside", "unpack it once, and name the result"},
        {"\x28\xB5\x2F\xFD", "compressed twice, with zstd inside", "unpack it once, and name the result"},
        {"\xFD\x37zXZ", "compressed with xz", UNPACK},
        {"BZh91AY", "compressed with bzip2", UNPACK},
        {"\xD0\xCF\x11\xE0", "an xls workbook or a doc document", EXPORT},
        {"\xD4\xC3\xB2\xA1", "a packet capture", IMPORT},
        {"\x4D\x3C\xB2\xA1", "a packet capture", IMPORT},
        {"\x0A\x0D\x0D\x0A", "a packet capture", IMPORT},
        {"SQLite format 3", "an SQLite database", EXPORT},
        {"%PDF-", "a PDF document", EXPORT},
        {"{\\rtf", "an RTF document", "save it as plain text"},
        {"<?xml ", "an XML document", EXPORT},
    };
    for (const kind *each = formats; each < formats + TT_COUNT(formats); each++)
        if (tt_span_starts(start, each->start))
            return tt_fail(err, each->next_step, "%s is %s", name, each->name);
    if (tt_span_starts(tt_span_skip(start, TAR_MAGIC_AT), "ustar") && memchr(start.ptr, 0, TAR_MAGIC_AT))
        return tt_fail(err, UNPACK, "%s is a tar archive", name);
    return check_is_no_columnar_table(name, start, err) && tt_check_is_downloaded(name, start, err);
}
