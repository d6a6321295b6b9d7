module example/count

go 1.24
