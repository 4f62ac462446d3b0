# The arrays that `measure.in_r` was given, from the working folder, and a way to answer.
given <- sapply(sub(".txt", "", list.files(pattern = "txt$"), fixed = TRUE), function(name) {
  drop(unname(as.matrix(read.table(paste0(name, ".txt")))))
}, simplify = FALSE)

cpu <- function() sum(proc.time()[c("user.self", "sys.self", "user.child", "sys.child")])

answer <- function(found) jsonlite::write_json(found, "found.json", auto_unbox = TRUE, digits = 8)
