module corpora

go 1.13
