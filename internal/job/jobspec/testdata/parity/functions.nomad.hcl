job "functions" {
  meta {
    numbers = jsonencode([abs(-1), ceil(1.2), floor(1.8), log(8, 2), max(1, 2), min(1, 2), parseint("ff", 16), pow(2, 3), signum(-4)])
    strings = jsonencode([chomp("a\n"), format("%03d", 7), formatlist("<%s>", ["a"]), indent(2, "a\nb"), join(",", ["a", "b"]), lower("A"),
      regex_replace("abc", "b+", "x"), replace("a/b", "/a/", "x"), reverse("abc"), split(",", "a,b"), strlen("añb"), strrev("ab"),
    substr("hello", 1, 3), title("a b"), trim("?a?", "?"), trimprefix("ab", "a"), trimspace(" a "), trimsuffix("ab", "b"), upper("a")])
    lists = jsonencode([chunklist([1, 2, 3], 2), coalesce("", "a"), coalescelist([], [1]), compact(["", "a"]), concat([1], [2]), contains([1], 1),
      distinct([1, 1]), element([1, 2], 3), flatten([[1], [2]]), index(["a", "b"], 1), keys({ a = 1 }), length([1]), lookup({ a = 1 }, "b", 2),
      merge({ a = 1 }, { b = 2 }), range(3), setintersection([1, 2], [2]), setproduct([1], [2]), setunion([1], [2]), slice([1, 2], 0, 1),
    sort(["b", "a"]), values({ a = 1 }), zipmap(["a"], [1])])
    encodings = jsonencode([base64decode("YQ=="), base64encode("a"), csvdecode("a\n1"), jsondecode("[1]"), urlencode("a b"), yamldecode("a: 1"), yamlencode({ a = [1] })])
    hashes    = jsonencode([md5("a"), sha1("a"), sha256("a"), sha512("a"), uuidv5("dns", "a"), strlen(uuidv4()), strlen(bcrypt("a", 4))])
    networks  = jsonencode([cidrhost("10.0.0.0/8", 2), cidrnetmask("10.0.0.0/8"), cidrsubnet("10.0.0.0/8", 8, 1), cidrsubnets("10.0.0.0/8", 8, 8)])
    times     = jsonencode([formatdate("YYYY", "2020-01-01T00:00:00Z"), timeadd("2020-01-01T00:00:00Z", "1h")])
    types     = jsonencode([can(1), convert("1", number), try([][0], "fallback")])
    files     = jsonencode([abspath("note.txt"), filebase64("note.txt"), fileexists("none"), pathexpand("a")])
  }
}
