# Writes the same made-up access log each time, as data for compress.sh.
function below(limit) {
    state = state * 16807 % 2147483647
    return state % limit
}

# Low numbers are far more common than high ones.
function popular(limit) {
    return below(1 + below(1 + below(limit)))
}

BEGIN {
    state = 1
    split("GET GET GET GET POST PUT DELETE", methods)
    split("orders users items search images reports sessions invoices", sections)
    split("200 200 200 200 200 304 404 500", statuses)
    for (line = 0; line < lines; line++) {
        clock += below(40)
        client = popular(3000)
        item = popular(20000)
        printf "10.%d.%d.%d [%d.%03d] \"%s /api/v%d/%s/%d?view=%s\" %d %d \"agent/%d.%d (build %d)\"\n",
            client % 7, client * 31 % 251, client * 17 % 253, 1700000000 + clock / 1000, clock % 1000,
            methods[1 + below(7)], 1 + item % 3, sections[1 + item % 8], item * 7919 % 1000003,
            sections[1 + popular(8)], statuses[1 + below(8)], item * 613 % 90001,
            client % 11, client % 5, client * 97 % 10007
    }
}
