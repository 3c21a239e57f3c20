fn score(points: u32) -> String {
    String::from("Score: ") + itoa::Buffer::new().format(points)
}

fn main() {
    println!("{}", score(42));
}

#[test]
fn it_ends_with_the_points() {
    assert!(score(7).ends_with(" 7"));
}
