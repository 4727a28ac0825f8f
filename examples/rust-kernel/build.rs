fn main() -> Result<(), ptxshim::Error> {
    ptxshim::build()
}
