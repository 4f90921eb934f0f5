#include "base/file_kind.h"

#include "base/memory.h"

typedef struct {
    const char *start, *name, *next_step;
} kind;

static const char FETCH_THE_FILE[] = "download the file itself, not the page about it";
static const char FETCH_AGAIN[] = "check its address and your access, and download it again";
static const char UNPACK[] = "unpack it, and name the file that it holds";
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

bool tt_check_is_plain_text(const char *name, tt_span start, tt_error *err) {
    static const kind formats[] = {
        {"PK\x03\x04", "a zip archive, such as an xlsx workbook or a docx document",
         "unpack it, or export its data as CSV or plain text"},
        {"\x1F\x8B", "compressed with gzip", "unpack it with gunzip"},
        {"\x28\xB5\x2F\xFD", "compressed with zstd", UNPACK},
        {"\xFD\x37zXZ", "compressed with xz", UNPACK},
        {"BZh91AY", "compressed with bzip2", UNPACK},
        {"\xD0\xCF\x11\xE0", "an xls workbook or a doc document", EXPORT},
        {"PAR1\x15", "a Parquet table", EXPORT},
        {"ARROW1", "an Arrow table", EXPORT},
        {"SQLite format 3", "an SQLite database", EXPORT},
        {"%PDF-", "a PDF document", EXPORT},
        {"{\\rtf", "an RTF document", "save it as plain text"},
        {"<?xml ", "an XML document", EXPORT},
    };
    for (const kind *each = formats; each < formats + TT_COUNT(formats); each++)
        if (tt_span_starts(start, each->start))
            return tt_fail(err, each->next_step, "%s is %s", name, each->name);
    return tt_check_is_downloaded(name, start, err);
}
