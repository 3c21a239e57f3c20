"""Sums made-up sales by region, and writes the totals to summary.csv."""
import collections
import csv


def main() -> None:
    totals: collections.Counter[str] = collections.Counter()
    with open("sales.csv", newline="") as source:
        for row in csv.DictReader(source):
            totals[row["region"]] += int(row["units"]) * int(row["price"])
    with open("summary.csv", "w", newline="") as target:
        csv.writer(target).writerows([("region", "revenue"), *totals.most_common()])
    print(f"{len(totals)} regions, revenue {sum(totals.values())}")


if __name__ == "__main__":
    main()
