module example.com/member

go 1.23
